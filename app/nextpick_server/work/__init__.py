"""Jobs: their kinds, their lifecycle, and what starts them."""
