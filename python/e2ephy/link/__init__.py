"""The two ends of a link, as plain classes that the GNU Radio blocks wrap."""
