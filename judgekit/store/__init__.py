"""What is kept on disk: the reply cache, runs, the ledger, certificates."""
