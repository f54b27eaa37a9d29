"""A surrogate is a weighted pool of members: choosing, fitting and weighing it, and what it predicts."""
