"""What the check says about itself and about Kueue's installation."""
