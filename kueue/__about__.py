"""The version of the package."""

# pip skips a wheel whose version equals the bundled check's, so stay clear of Datadog's (1.0.0 and up).
__version__ = '0.2.0'
