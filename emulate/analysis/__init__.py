"""Questions put to an emulator. Each folder holds one kind of question, with its result and its plots."""
