from rpcd.cli.main import main

main()
