"""What a run can say: the verdict, the drivers and the findings."""
