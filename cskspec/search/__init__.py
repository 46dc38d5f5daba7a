"""The paper's search for the token, the layers and the settings that give the best F1."""
