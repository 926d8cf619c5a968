[inputs: ["{mix,.formatter}.exs", "{lib,test,bench,priv}/**/*.{ex,exs}"]]
