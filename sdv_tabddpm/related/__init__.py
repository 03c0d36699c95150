"""From keys of any shape to plain links, and the plan of families."""
