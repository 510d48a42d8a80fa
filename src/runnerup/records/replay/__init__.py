"""`runnerup replay`: decisions on chat calls that were traced without runnerup."""
