"""Files and processes: tables, the study file, and running simulators. Import each name from its module."""
