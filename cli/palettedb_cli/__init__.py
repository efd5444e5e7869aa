"""The `palettedb` command. Its modules import late, so that `--help` and mistakes are answered at once."""
