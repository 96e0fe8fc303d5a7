"""The scenarios that come with manetsim."""
