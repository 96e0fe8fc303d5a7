"""The bridge between the simulator and the `predictor` package."""
