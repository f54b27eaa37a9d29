"""Members for data too large to factorise whole."""
