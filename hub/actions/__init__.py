"""Every change of state. The API, the pages, the commands and the workers all call these."""
