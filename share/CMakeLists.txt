install(DIRECTORY doc/ TYPE DOC)
