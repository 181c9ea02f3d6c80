"""The whole system on simulated homes: a broker, the real agent, a refresh and the report."""
