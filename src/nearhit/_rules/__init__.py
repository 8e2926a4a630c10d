"""A method is a rule that turns a block's neighbours or distances into weighted pairs."""
