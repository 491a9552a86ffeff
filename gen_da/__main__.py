import sys

from gen_da.cli import main

sys.exit(main())
