"""What `runnerup report` works out, shows and exports."""
