"""What the synthesizer and the light sampler share. It needs neither torch nor SDV.

It is shared, not public: only `sdv_tabddpm` of the same version may import it.
"""
