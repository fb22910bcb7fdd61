"""One module for each outside service. Vendor errors end here."""
