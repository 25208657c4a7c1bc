from d2cnn_core.cli import main

main()
