"""The numerics of `sd.Calibrate`."""
