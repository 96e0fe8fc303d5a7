from manetsim.cli.main import main

main()
