"""How often validation is right."""
