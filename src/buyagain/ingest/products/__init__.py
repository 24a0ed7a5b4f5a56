"""What was bought: catalogues, names, renamed SKUs and add-ons."""
