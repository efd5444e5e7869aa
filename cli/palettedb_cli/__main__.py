from palettedb_cli.main import main

main()
