"""Labels joined to the table's rows: targets, groups, controls and weights."""
