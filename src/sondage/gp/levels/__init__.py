"""Members for a fidelity that leans on a cheaper one. The level below is a blend of that level's own members."""
