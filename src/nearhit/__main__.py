from nearhit._cli import main

main()
