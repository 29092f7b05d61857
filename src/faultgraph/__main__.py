from faultgraph.cli import main

main()
