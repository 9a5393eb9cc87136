-- An edit of a Company's providers can need approval. Those in force are what the next edit is compared with.
update companies set terms = jsonb_set(
    jsonb_set(terms, '{declared,providers}', spec -> 'providers'), '{approved,providers}', spec -> 'providers')
where spec ? 'providers';
