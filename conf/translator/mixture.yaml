# translator.members.STYLE.name=TRANSLATOR adds one, and translator.members.STYLE.KEY= changes its settings.
members: {} # none: structgan and histogram
