"""History matching: ruling out inputs, wave by wave."""
