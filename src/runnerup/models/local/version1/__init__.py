"""The scorer of runnerup 0.1.0, for the files that it fitted.

Frozen: users proved thresholds on its answers, so no change here may alter one.
"""
