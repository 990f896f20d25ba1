"""What a run can say: the verdict, and the findings."""
