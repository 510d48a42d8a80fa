"""The results file that an experiment leaves behind. `runnerup.experiment` runs one."""
