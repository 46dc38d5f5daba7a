from cskspec.prompts.naming import naming


def test_a_subject_is_named_by_whole_words_in_any_case_and_script():
    texts = ["the soil is", "Oil's price", "a house in the US", "New York oil", "東京の人口は", "C++ is"]
    found = naming(["oil", "us", "new york", "york city", "東京", "c++", "c#"], texts)
    assert found == {"oil": [1, 3], "us": [2], "new york": [3], "york city": [], "東京": [4], "c++": [5], "c#": []}
