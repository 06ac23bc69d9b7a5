"""What every other folder needs: errors, files, units and YAML."""
