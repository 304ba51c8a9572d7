"""Programs that use warmset as a person would: through its two commands."""
