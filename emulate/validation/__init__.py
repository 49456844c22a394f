"""Whether an emulator can be trusted, judged on runs that it has not seen."""
