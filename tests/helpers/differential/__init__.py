"""Random shell scripts, which must do the same with and without `gcdafs run`."""
