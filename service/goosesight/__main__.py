from goosesight.cli import main

main()
