"""Studies made of many runs: sweeps, their statistics, and the evaluation of predictors."""
