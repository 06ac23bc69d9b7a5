"""The compiled part of the model: costs and the event loop. docs/model.md explains both."""
