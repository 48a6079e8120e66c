from openlab.cli.main import main

main()
