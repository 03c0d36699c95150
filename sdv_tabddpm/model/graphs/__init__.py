"""ONNX graphs that are written node by node, for the synthesizer to run and for exports to hold."""
