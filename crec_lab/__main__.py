from crec_lab.cli import main

main()
