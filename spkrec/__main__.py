from spkrec.cli.main import main

main()
