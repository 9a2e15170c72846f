from afterturn.pipeline.cli import main

main()
