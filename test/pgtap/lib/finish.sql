SELECT * FROM finish();
