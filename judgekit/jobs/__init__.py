"""A folder for each job: its run, its result, its report and the statistics that only it uses."""
