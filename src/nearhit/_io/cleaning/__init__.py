"""From the cells of any format to typed columns."""
