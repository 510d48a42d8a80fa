from runnerup.cli import main

raise SystemExit(main())
