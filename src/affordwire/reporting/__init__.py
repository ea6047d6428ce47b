"""Pages, tables and figures for evaluations and studies."""
